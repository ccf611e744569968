import * as z from "zod";
import { BOARD_LIMITS } from "../../core/board/index.ts";
import type * as view from "../board-views.ts";
import { field, operation, optionalText, text, toggle } from "../operation.ts";
import { json, keyField as key, list, projectField as project, taskChange } from "./task-fields.ts";

const token = field(z.int().optional(), "Refuse unless the lease still has this token", {
  value: "N",
});
const ttl = optionalText("DURATION", "How long the lease runs, from 1s to 24h (default 30m)");
const labels = list("LABEL", "Only a task with this label", "label");
const submission = {
  key,
  result: json("The result, which the tasks that it blocks will see"),
  evidence: optionalText("TEXT", "What shows that it is done"),
  token,
};

export const workOperations = {
  "task.next": operation<view.NextResult>()({
    summary: "Lease the best ready task, or wait for one",
    example: "AG --ttl 15m --wait",
    access: "write",
    reach: "own",
    marksRead: true,
    positionals: ["project"],
    input: z.strictObject({
      project,
      labels,
      ttl,
      wait: toggle("If there is none, join the wait list; a message brings you a task"),
      max_wait: optionalText("DURATION", "How long to stay on the wait list (default 2h)"),
      poll: field(z.boolean().optional(), "If there is none, answer when there is, or after 3 s", {
        refusal: "--poll is for programs. To be woken with a task, use --wait",
      }),
    }),
  }),
  "task.take": operation<view.NextResult>()({
    summary: "Lease one particular task, or renew your lease with a new ttl",
    example: "AG-2 --ttl 2h",
    access: "write",
    reach: "own",
    marksRead: true,
    minor: true,
    positionals: ["key"],
    input: z.strictObject({ key, ttl }),
  }),
  "task.done": operation<view.DoneResult>()({
    summary: "Finish the task that you hold",
    example: "AG-1 --evidence 'landed as 4f2a9c1'",
    access: "write",
    reach: "own",
    marksRead: true,
    positionals: ["key"],
    input: z.strictObject({
      ...submission,
      next: toggle("Also lease the next task, for the same ttl"),
      labels,
    }),
  }),
  "task.done-many": operation<view.DoneMany>()({
    summary: "Finish many tasks that you hold, of one project: all of them or none",
    example: `AG --tasks '[{"key":"AG-1"},{"key":"AG-2","result":7}]'`,
    access: "write",
    reach: "own",
    marksRead: true,
    minor: true,
    positionals: ["project"],
    input: z.strictObject({
      project,
      tasks: field(
        z.array(z.strictObject(submission)).min(1).max(BOARD_LIMITS.doneAtOnce),
        "A list of what task done takes: key, result, evidence and token",
        { value: "JSON" },
      ),
      next: toggle("Also lease as many next tasks"),
      labels,
      ttl,
    }),
  }),
  "task.review": taskChange({
    summary: "Hand in the task that you hold, for someone to review",
    example: "AG-1 --evidence 'pr:acme/api#27'",
    reach: "own",
    input: z.strictObject(submission),
  }),
  "task.release": taskChange({
    summary: "Give back the task that you hold, at no cost of an attempt",
    example: "AG-1",
    reach: "own",
    input: z.strictObject({
      key,
      reason: optionalText("TEXT", "Why"),
      keep_assignee: toggle("If it is assigned to you, leave it so; otherwise anyone may take it"),
      token,
    }),
  }),
  "task.pass": operation<view.TaskReceipt>()({
    summary: "Give the task that you hold to another thread, with a handoff",
    example: "AG-1 --to thr_b --done 'the schema' --next 'the backfill'",
    access: "write",
    reach: "own",
    minor: true,
    positionals: ["key"],
    input: z.strictObject({
      key,
      to: text("THREAD", "Who gets the lease"),
      done: text("TEXT", "What is done"),
      next: text("TEXT", "What is to be done next"),
      token,
    }),
  }),
  "task.block": taskChange({
    summary: "Set aside the task that you hold, until someone moves it to ready",
    example: "AG-1 --reason 'needs the staging password'",
    reach: "own",
    input: z.strictObject({ key, reason: text("TEXT", "What it needs"), token }),
  }),
  "task.fail": taskChange({
    summary: "Report that your attempt failed",
    example: "AG-1 --reason 'the migration timed out'",
    reach: "own",
    input: z.strictObject({
      key,
      reason: text("TEXT", "What went wrong"),
      final: toggle("Do not try again, whatever attempts are left"),
      token,
    }),
  }),
  "task.unwait": operation<{ left: boolean }>()({
    summary: "Leave a project's wait list",
    example: "AG",
    access: "write",
    reach: "own",
    minor: true,
    positionals: ["project"],
    input: z.strictObject({ project }),
  }),
  "task.capabilities": operation<string[]>()({
    summary: "Declare all that this thread can do, or show it",
    example: "gpu rust",
    access: "write",
    reach: "own",
    minor: true,
    positionals: ["capabilities"],
    input: z.strictObject({
      capabilities: list("CAPABILITY", "What a task may require"),
      none: toggle("Declare none"),
    }),
  }),
};
