import assert from "node:assert/strict";
import { test } from "node:test";
import * as json from "../src/designer/model/json";

test("text survives parsing: big integers, 1.0, the order of numeric keys and escapes", () => {
  const text = '{"2":12345678901234567890,"1":[1.0,-2e-7,null,true],"s\\"1":"n5 \\\\","":{}}';
  assert.equal(json.stringify(json.parse(text)), text);
});

test("a number and its text differ", () => {
  assert.ok(!json.same(json.parse("5"), json.parse('"5"')));
  assert.ok(json.same(json.parse("[5]"), [json.num(5)]));
});

test("setIn copies the path, shares the rest, and removes for undefined", () => {
  const before = json.parse('{"a":{"b":[1,2]},"c":{"d":1}}');
  const after = json.setIn(before, ["a", "b", 0], undefined);
  assert.equal(json.stringify(after), '{"a":{"b":[2]},"c":{"d":1}}');
  assert.equal(json.stringify(before), '{"a":{"b":[1,2]},"c":{"d":1}}');
  assert.equal(after.get("c"), before.get("c"));
  assert.equal(json.setIn(before, ["x", "y"], undefined), before);
});

test("a draft of the wrong shape reads as empty, and can be written to", () => {
  const draft = json.parse('{"jobs":"none"}');
  assert.equal(json.getIn(draft, ["jobs", "a", 0]), undefined);
  assert.equal(json.stringify(json.setIn(draft, ["jobs", "a"], true)), '{"jobs":{"a":true}}');
});

test("a renamed key keeps its place", () => {
  const renamed = json.renameKey(json.parse('{"a":1,"b":2,"c":3}'), [], "b", "z");
  assert.deepEqual([...renamed.keys()], ["a", "z", "c"]);
});

test("what is typed reads back as the value that it showed", () => {
  for (const value of ["text", "5", "true", '"q"', "", json.num(5), true, null, ["a"]]) {
    assert.deepEqual(json.readValue(json.writeValue(value)), value);
  }
});

test("only a finite number as JSON writes it is a number", () => {
  assert.deepEqual(json.numberOrText("-1.50"), new json.Num("-1.50"));
  for (const text of ["007", "1e999", "1.", "+1"]) assert.equal(json.numberOrText(text), text);
});
