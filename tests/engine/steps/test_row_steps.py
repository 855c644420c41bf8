"""filter, derive, select, explode, counter and the steps for words."""

import datetime


def test_derive_works_in_order_and_select_over_the_incoming_row(chain):
    steps = "[{derive: {A: a + 1, c: a * 10}}, {select: {a: b, b: a, c: c}}]"
    assert chain(steps, "a,b\n1,5\n").rows("o") == [(5, 2, 20)]


def test_a_filter_guards_the_steps_after_it(chain):
    steps = """[{filter: "v <> 'x'"}, {derive: {n: "v::int"}}, {filter: n > 1}, {select: [n]}]"""
    assert chain(steps, "k,v\na,1\nb,x\nc,2\n").rows("o") == [(2,)]


def test_a_failing_expression_names_its_step_among_fused_ones(chain):
    steps = """[{derive: {w: v}}, {derive: {n: "w::int"}}, {filter: n > 0}]"""
    error = chain(steps, "k,v\na,1\nb,x\n").errors()["a"]
    assert error.startswith("job a, step 2 (derive): Could not convert string 'x'")


def test_integer_overflow_is_an_error(chain):
    assert "Overflow" in chain("[{derive: {n: n * n}}]", "n\n9007199254740993\n").errors()["a"]


def test_odd_column_names(chain):
    steps = [{"select": ["unit price", 'a"b', "order"]}, {"sort": "unit price desc"}]
    content = 'unit price,"a""b",order\n1,x,3\n2,y,4\n'
    assert chain(steps, content).rows("o") == [(2, "y", 4), (1, "x", 3)]


def test_the_clock_stands_still_in_utc(chain):
    before = datetime.datetime.now(datetime.UTC).replace(tzinfo=None)
    steps = """[{select: {a: "now()::timestamp", b: localtimestamp, c: current_date}}]"""
    ((a, b, c),) = set(chain(steps, "n\n1\n2\n3\n", split_size=2).rows("o"))
    assert before <= a == b <= datetime.datetime.now(datetime.UTC).replace(tzinfo=None)
    assert c == a.date()


def test_explode_gives_no_row_for_an_empty_or_null_list(chain):
    content = '{"k":1,"v":[1,null]}\n{"k":2,"v":[]}\n{"k":3,"v":null}\n'
    assert chain("[{explode: v}]", content, "in.jsonl").rows("o") == [(1, 1), (1, None)]
    assert chain("[{explode: v}, {select: [k]}]", content, "in.jsonl").rows("o") == [(1,), (1,)]


def test_a_counter_counts_rows_beside_a_column_named_1(chain):
    steps = [{"rename": {"v": "1"}}, {"counter": "rows"}, {"counter": {"name": "n", "add": '"1"'}}]
    assert chain(steps, "k,v\na,5\nb,7\n").counters()["a"]["user"] == {"rows": 2, "n": 12}


def test_counters_start_at_zero_skip_nulls_and_may_be_fractional(chain):
    steps = [
        {"counter": "rows"},
        {"counter": {"name": "none", "where": False}},
        {"counter": {"name": "half", "add": "v * 0.5"}},
    ]
    result = chain(steps, "k,v\na,1\nb,\nc,4\n", split_size=4)
    assert result.counters()["a"]["user"] == {"rows": 3, "none": 0, "half": 2.5}
    assert len(result.rows("o")) == 3


def test_words_in_any_script(chain):
    result = chain("[{tokenize: {}}]", "Ça va, R2-D2?\n\nहिन्दी 日本\n", "in.txt")
    assert [word for (word,) in result.rows("o")] == ["ça", "va", "r2", "d2", "हिन्दी", "日本"]


def test_a_pattern_sees_the_text_before_it_is_lowered(chain):
    steps = [{"tokenize": {"pattern": "([A-Z])[a-z]*", "into": "w"}}]
    assert chain(steps, "Ab cd Ef\n", "in.txt").rows("o") == [("ab",), ("ef",)]


def test_stop_words_and_stems(chain):
    content = "word,n\nThe,1\nrunning,2\n,3\nit's,4\nflies,5\n"
    assert chain("[stopwords, stem]", content).rows("o") == [("run", 2), (None, 3), ("fli", 5)]
    own = [{"stopwords": {"words": ["FLIES", "it's"]}}, {"select": ["n"]}]
    assert chain(own, content).rows("o") == [(1,), (2,), (3,)]
