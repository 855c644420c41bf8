import assert from "node:assert/strict";
import { test } from "node:test";
import { fromPlain } from "../src/designer/model/json";
import { offersFor, questionsFor } from "../src/designer/model/offers";
import * as recipes from "../src/designer/model/recipes";
import { findSteps } from "../src/designer/model/search";
import { findJob, validName } from "../src/designer/model/workflow";
import { plain, shop } from "./documents";

const column = (name, type = "VARCHAR") => ({ name, type });
const where = ({ steps }) => plain(steps[0]).filter;

test("values from rows become literals, and names stay names", () => {
  for (const [recipe, text] of [
    [recipes.keep(column("a b"), ["it's $x $&"]), `"a b" = 'it''s $x $&'`],
    [recipes.keep(column("order"), ["007", "", null]), `"order" in ('007', '') or "order" is null`],
    [recipes.keep(column("n", "BIGINT"), ["-5"]), "n = -5"],
    [recipes.keep(column("n", "BIGINT"), ["1 or true"]), "n = '1 or true'"],
    [recipes.keep(column("x", "DOUBLE"), ["0.30000000000000004"]), "x = '0.30000000000000004'"],
    [recipes.keep(column("a"), [null]), "a is null"],
    [recipes.exclude(column("a"), ["x"]), "a is distinct from 'x'"],
    [recipes.range(column("t", "TIMESTAMP"), "", "2026-01-31"), "t::date <= '2026-01-31'"],
  ]) {
    assert.equal(where(recipe), text);
  }
});

test("an answer names a new job, and branches off one whose rows are needed", () => {
  const byDay = recipes.summary({ column: "time", period: "day" });
  const doc = fromPlain({ jobs: { job_1: { from: "log", steps: [{ filter: "a" }] } } });
  const [named, id] = recipes.place(doc, findJob(doc, "job_1"), 1, byDay);
  assert.deepEqual(plain(named).jobs[id].steps, [
    { filter: "a" },
    { aggregate: { by: { day: "time::date" }, values: { count: "count(*)" } } },
    { sort: ["day"] },
    { output: "count_by_day" },
  ]);
  const [branched, other, at] = recipes.place(named, findJob(named, id), 1, recipes.commonest("p"));
  const { jobs } = plain(branched);
  assert.deepEqual([other, at, jobs[id]], ["top_p", 1, plain(named).jobs[id]]);
  assert.deepEqual(jobs.top_p.steps.flatMap(Object.keys), ["filter", "aggregate", "top", "output"]);
  assert.deepEqual(jobs.top_p.steps[2].top.order, ["count desc", "p"]);
});

test("only a job whose rows go nowhere lacks an output", () => {
  assert.deepEqual(
    recipes.deadEnds(shop).map((job) => job.id),
    ["rank"],
  );
});

test("a join's likely keys", () => {
  const keys = (ours, theirs, source) =>
    recipes.likelyKeys(
      ours.map((n) => column(n)),
      theirs.map((n) => column(n)),
      source,
    );
  assert.deepEqual(keys(["id", "name", "Customer ID"], ["id", "name"], "customers")[0], [
    "Customer ID",
    "id",
  ]);
  assert.deepEqual(keys(["note", "sku"], ["note", "SKU"], "prices")[0], ["sku", "SKU"]);
  assert.deepEqual(keys(["a"], ["b"], "c"), []);
});

test("offers and questions fit the columns", () => {
  const profile = { rows: 100, nulls: 0, distinct: 90, commonest: [] };
  const table = {
    columns: [
      column("sold", "DATE"),
      column("region"),
      column("id", "BIGINT"),
      column("amount", "DOUBLE"),
    ],
    profiles: [
      { ...profile, least: "2026-01-01", most: "2026-12-01" },
      { ...profile, distinct: 4, commonest: [["a/b", 9]] },
      profile,
      profile,
    ],
  };
  const labels = (offers) => offers.map(({ label }) => label);
  assert.deepEqual(labels(questionsFor(table)), [
    "Rows per month",
    "Rows by region",
    "Total amount by month",
    "Total amount by region",
  ]);
  assert.deepEqual(labels(offersFor(table, 0)[0]), [
    "Count by day",
    "Count by week",
    "Count by month",
    "Count by year",
  ]);
  assert.deepEqual(labels(offersFor(table, 1)[2][0].offers), ["At each slash"]);
});

test("the palette knows people's words", () => {
  const words = {
    apache: "regex",
    day: "aggregate",
    date: "derive",
    where: "filter",
    limit: "top",
    vlookup: "join",
    "Group by": "aggregate",
    tok: "tokenize",
  };
  for (const [word, kind] of Object.entries(words))
    assert.equal(findSteps(word)[0].declared.kind, kind, word);
  assert.deepEqual(plain(findSteps("apache")[0].settings), { preset: "apache_combined" });
});

test("a typed name is made valid", () => {
  assert.deepEqual(["hits per day", " größe-2 ", "2026 sales", "?"].map(validName), [
    "hits_per_day",
    "größe_2",
    "n2026_sales",
    "",
  ]);
});
