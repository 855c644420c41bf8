import assert from "node:assert/strict";
import { test } from "node:test";
import { readStep } from "../src/designer/model/catalog";
import * as edits from "../src/designer/model/edits";
import { fromPlain } from "../src/designer/model/json";
import { findJob, linksOf } from "../src/designer/model/workflow";
import { plain, shop } from "./documents";

const job = (id) => findJob(shop, id);

test("a renamed job keeps its readers, its place and its position", () => {
  const { jobs, layout } = plain(edits.renameJob(shop, job("clean"), "tidy"));
  assert.deepEqual(Object.keys(jobs), ["tidy", "sums", "rank"]);
  assert.equal(jobs.sums.from, "tidy");
  assert.equal(jobs.sums.steps[0].join.with, "tidy.kept");
  assert.deepEqual(jobs.rank.after, ["tidy"]);
  assert.deepEqual(layout.positions.tidy, [1, 2]);
});

test("a loop's `next` follows its job's new name, and goes with the job", () => {
  assert.equal(plain(edits.renameJob(shop, job("rank/step"), "turn")).jobs.rank.loop.next, "turn");
  assert.deepEqual(plain(edits.removeJob(shop, job("rank/step"))).jobs.rank.loop, { jobs: {} });
});

test("a renamed input or output keeps its readers", () => {
  assert.equal(plain(edits.renameInput(shop, "sales", "orders")).jobs.clean.from, "orders");
  const renamed = edits.replaceStep(shop, job("clean"), 1, readStep(fromPlain({ output: "good" })));
  assert.equal(plain(renamed).jobs.sums.steps[0].join.with, "clean.good");
});

test("a removed job leaves no reference to itself", () => {
  const removed = edits.removeJob(shop, job("clean"));
  assert.doesNotMatch(JSON.stringify(plain(removed)), /clean/i);
  assert.ok(linksOf(removed).every((link) => link.source));
});

test("a new join goes before the outputs that end the job", () => {
  const [joined, index] = edits.connect(shop, "sales", job("clean"), "join", null);
  assert.equal(index, 1);
  const kinds = plain(joined).jobs.clean.steps.flatMap(Object.keys);
  assert.deepEqual(kinds, ["filter", "join", "output"]);
  assert.equal(findJob(joined, "clean").steps[1].settings.get("with"), "sales");
});

test("connecting and disconnecting leave the document as it was", () => {
  const [connected] = edits.connect(shop, "sales", job("sums"), "from", null);
  assert.deepEqual(plain(connected).jobs.sums.from, ["Clean", "sales"]);
  const link = linksOf(connected).find((l) => l.job === "sums" && l.reference === "sales");
  assert.deepEqual(plain(edits.disconnect(connected, link)), plain(shop));
});

test("copies get outputs of their own, and the original keeps its readers", () => {
  const [copied, id] = edits.duplicateJob(shop, job("clean"));
  assert.deepEqual(plain(copied).jobs[id].steps[1], { output: "kept_2" });
  assert.equal(plain(copied).jobs.sums.steps[0].join.with, "clean.kept");
  const steps = plain(edits.duplicateStep(shop, job("clean"), 1)).jobs.clean.steps;
  assert.deepEqual(steps.slice(1), [{ output: "kept" }, { output: "kept_2" }]);
});

test("a step moves within its job, and to another", () => {
  const within = plain(edits.moveStep(shop, job("clean"), 0, job("clean"), 1));
  assert.deepEqual(within.jobs.clean.steps, [{ output: "kept" }, { filter: "n > 0" }]);
  const away = plain(edits.moveStep(shop, job("clean"), 0, job("rank/step"), 0));
  assert.deepEqual(away.jobs.rank.loop.jobs.step.steps, [{ filter: "n > 0" }]);
  assert.deepEqual(away.jobs.clean.steps, [{ output: "kept" }]);
});

test("a job added at the end of a loop's chain feeds the next round", () => {
  const [added, id] = edits.addJob(shop, "rank", "step");
  assert.equal(id, "rank/job_1");
  assert.equal(plain(added).jobs.rank.loop.next, "job_1");
});
