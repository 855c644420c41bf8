import assert from "node:assert/strict";
import { test } from "node:test";
import * as workflow from "../src/designer/model/workflow";
import { shop } from "./documents";

const job = (id) => workflow.findJob(shop, id);

test("jobs inside a loop follow it, under its name", () => {
  const ids = workflow.jobsOf(shop).map((each) => each.id);
  assert.deepEqual(ids, ["clean", "sums", "rank", "rank/step"]);
});

test("links come from `from`, `after` and joins, in any letter case", () => {
  const links = workflow.linksOf(shop).map((l) => [l.job, l.kind, l.source.id, l.source.output]);
  assert.deepEqual(links, [
    ["clean", "from", "sales", undefined],
    ["sums", "from", "clean", undefined],
    ["sums", "join", "clean", "kept"],
    ["rank", "from", "sums", undefined],
    ["rank", "after", "clean", undefined],
    ["rank/step", "from", "rank", undefined],
  ]);
});

test("`previous` and a loop's jobs mean nothing outside the loop", () => {
  assert.equal(workflow.resolve(shop, null, "previous"), undefined);
  assert.equal(workflow.resolve(shop, null, "step"), undefined);
  assert.equal(workflow.resolve(shop, "rank", "step").id, "rank/step");
});

test("a link is refused with its reason", () => {
  const refusal = (kind, id, target, as) => workflow.refusal(shop, { kind, id }, job(target), as);
  assert.match(refusal("job", "rank", "clean", "from"), /rank already depends on clean/);
  assert.match(refusal("job", "clean", "clean", "join"), /can't depend on itself/);
  assert.match(refusal("job", "rank/step", "sums", "from"), /inside the loop rank/);
  assert.match(refusal("input", "sales", "sums", "after"), /only wait for another job/);
  assert.equal(refusal("job", "clean", "rank/step", "join"), undefined);
});

test("only sources that make no cycle are offered", () => {
  const offered = (id, kind) => workflow.offeredSources(shop, job(id), kind);
  assert.deepEqual(offered("sums", "from"), ["sales", "clean", "clean.kept"]);
  assert.deepEqual(offered("rank/step", "after"), ["clean", "sums"]);
});

test("a free name is valid, and differs from the taken ones in more than case", () => {
  assert.equal(workflow.freeName("2025 sales.csv", []), "n2025_sales_csv");
  assert.equal(workflow.freeName("job_1", ["JOB_1", "job_2"]), "job_3");
  assert.equal(workflow.freeName("???", []), "data");
});
