import { assert, formatAddress } from "../../packages/base/core/index.ts";
import type { BoardOp, ReplyTo, RequestOf } from "../../packages/base/protocol/index.ts";
import { type Boards, forgetAnswers, post } from "../boards/index.ts";
import type { Transaction } from "../state/index.ts";
import type { Handlers } from "./handlers.ts";

/** The requests that concern boards. `Member` answers `log` itself, as that may wait for the store. */
export class BoardRequests implements Handlers<Exclude<BoardOp, "log">> {
  constructor(
    private readonly all: Boards,
    private readonly txn: Transaction,
    private readonly server: string,
  ) {}

  board(request: RequestOf<"board">): ReplyTo<"board"> {
    return this.all.verbs.answer(this.txn, this.server, request);
  }

  recall(request: RequestOf<"recall">): ReplyTo<"recall"> {
    return { accepted: this.all.recall(this.txn, request) };
  }

  forgetAnswers({ keys }: RequestOf<"forgetAnswers">): null {
    forgetAnswers(this.txn, this.server, keys);
    return null;
  }

  redeclare({ thread, capabilities }: RequestOf<"redeclare">): null {
    this.all.redeclare(this.txn, formatAddress(thread, this.server), capabilities);
    return null;
  }

  lost({ owner, key }: RequestOf<"lost">): null {
    post(this.txn, owner, { type: "lost", owner, key: formatAddress(key, this.server) });
    return null;
  }

  assignees(): ReplyTo<"assignees"> {
    return { threads: this.all.assigneesOn(this.server) };
  }

  boards(): ReplyTo<"boards"> {
    return { heads: this.all.heads.all() };
  }

  beginUpload(request: RequestOf<"beginUpload">): ReplyTo<"beginUpload"> {
    return this.all.uploads.begin(this.txn, this.server, request);
  }

  upload(request: RequestOf<"upload">): null {
    this.all.uploads.add(this.txn, this.server, request);
    return null;
  }

  finishUpload(request: RequestOf<"finishUpload">): ReplyTo<"finishUpload"> {
    this.all.uploads.finish(this.txn, this.server, request);
    const head = this.all.heads.live(request.project);
    assert(head, "a finished upload is a project");
    return head;
  }

  freeze({ project }: RequestOf<"freeze">): ReplyTo<"freeze"> {
    return this.all.unsharing.freeze(this.txn, this.server, project);
  }

  drop(request: RequestOf<"drop">): null {
    this.all.unsharing.drop(this.txn, this.server, request);
    return null;
  }
}
