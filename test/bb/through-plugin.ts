import { World } from "../support/world.ts";
import { BbMachine } from "./bb-machine.ts";

// Set up before each file of test/contract in the `bb` project, which so runs every verb as `bb bus`.
World.prototype.machine = function (name) {
  return new BbMachine(this, name);
};
