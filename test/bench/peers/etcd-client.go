// Runs one sample with etcd's own client, and prints how many operations a second it finished.
//
// Each line of stdin asks for a sample: WORK LANES MILLISECONDS. The work `outage` prints the
// longest time without an acknowledged write instead.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
)

const mostLanes = 64

var (
	ctx  = context.Background()
	keys atomic.Int64
)

// A lane is one caller. It keeps one lease for the whole run.
type lane struct {
	*concurrency.Session
	number int
}

// A lock returns once the lane holds the key. What it returns releases the key.
type lock func(lane lane, key string) func()

func must[T any](value T, err error) T {
	check(err == nil, err)
	return value
}

func check(ok bool, failure any) {
	if !ok {
		log.Fatal(failure)
	}
}

func freshKey() string {
	return fmt.Sprintf("pr:acme/api#%d", keys.Add(1))
}

// The least that etcd can do: create if absent, then delete without checking the owner.
func transaction(lane lane, key string) func() {
	absent := clientv3.Compare(clientv3.CreateRevision(key), "=", 0)
	put := clientv3.OpPut(key, "", clientv3.WithLease(lane.Lease()))
	check(must(lane.Client().Txn(ctx).If(absent).Then(put).Commit()).Succeeded, "refused")
	return remover(lane, key)
}

func remover(lane lane, key string) func() {
	return func() { check(must(lane.Client().Delete(ctx, key)).Deleted == 1, "released nothing") }
}

func mutex(lane lane, key string) func() {
	mutex := concurrency.NewMutex(lane.Session, key)
	must(0, mutex.Lock(ctx))
	return func() { must(0, mutex.Unlock(ctx)) }
}

// Waiters put a key each, and the oldest key holds the lock. One watch, opened ahead and shared by
// all of them, follows the order. That saves the mutex's read and new watch for every wait.
func queue(client *clientv3.Client) lock {
	var turns sync.Map
	changes := client.Watch(ctx, "queue/", clientv3.WithPrefix(), clientv3.WithCreatedNotify())
	must(0, (func() error { created := <-changes; return created.Err() })())
	go func() {
		var line []string
		for change := range changes {
			for _, event := range change.Events {
				if event.Type == clientv3.EventTypeDelete {
					line = line[1:]
				} else {
					line = append(line, string(event.Kv.Key))
				}
				if len(line) == 0 {
					continue
				}
				if turn, waits := turns.LoadAndDelete(line[0]); waits {
					close(turn.(chan struct{}))
				}
			}
		}
	}()
	return func(lane lane, key string) func() {
		entry := fmt.Sprintf("queue/%s/%d", key, keys.Add(1))
		turn := make(chan struct{})
		turns.Store(entry, turn)
		must(client.Put(ctx, entry, "", clientv3.WithLease(lane.Lease())))
		<-turn
		return remover(lane, entry)
	}
}

// Each work makes the step that every lane repeats. A step says whether it counts.
type work func() func(lane) bool

func cycles(lock lock) work {
	return func() func(lane) bool {
		return func(lane lane) bool {
			lock(lane, freshKey())()
			return true
		}
	}
}

func handOffs(lock lock) work {
	return func() func(lane) bool {
		key := freshKey()
		var holder atomic.Int64
		return func(lane lane) bool {
			defer lock(lane, key)()
			last := holder.Swap(int64(lane.number))
			return last != 0 && last != int64(lane.number)
		}
	}
}

func perSecond(step func(lane) bool, lanes []lane, length time.Duration) float64 {
	var count atomic.Int64
	var running sync.WaitGroup
	start := time.Now()
	for _, each := range lanes {
		running.Add(1)
		go func(lane lane) {
			defer running.Done()
			for time.Since(start) < length {
				if step(lane) {
					count.Add(1)
				}
			}
		}(each)
	}
	running.Wait()
	return float64(count.Load()) / time.Since(start).Seconds()
}

// Starts a write every 20 ms, so that none has to time out before the next is tried.
func longestOutage(client *clientv3.Client, length time.Duration) time.Duration {
	within, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	acks := make(chan time.Time, length/time.Millisecond)
	for ; within.Err() == nil; time.Sleep(20 * time.Millisecond) {
		go func() {
			if _, err := client.Put(within, "outage", ""); err == nil {
				acks <- time.Now()
			}
		}()
	}
	acks <- time.Now()
	var longest time.Duration
	for last := <-acks; len(acks) > 0; {
		next := <-acks
		if next.Sub(last) > longest {
			longest = next.Sub(last)
		}
		last = next
	}
	return longest
}

func main() {
	client := must(clientv3.New(clientv3.Config{Endpoints: os.Args[1:]}))
	lanes := make([]lane, mostLanes)
	for i := range lanes {
		lanes[i] = lane{must(concurrency.NewSession(client, concurrency.WithTTL(4*3600))), i + 1}
	}
	works := map[string]work{
		"cycles":          cycles(transaction),
		"mutex-hand-offs": handOffs(mutex),
		"queue-hand-offs": handOffs(queue(client)),
	}
	for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
		var name string
		var count, ms int
		must(fmt.Sscan(requests.Text(), &name, &count, &ms))
		length := time.Duration(ms) * time.Millisecond
		if name == "outage" {
			fmt.Println(longestOutage(client, length).Milliseconds())
		} else {
			fmt.Println(perSecond(works[name](), lanes[:count], length))
		}
	}
}
