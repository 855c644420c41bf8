"""Queries give what DuckDB alone would, however they are divided."""

import duckdb
import pytest

from engine import WorkflowError
from engine.events import Planned

ROWS = [(n, "abc"[n * n % 3] if n % 7 else None, n * 5 % 11, 0.1) for n in range(1, 61)]
FILES = {
    "t.csv": "id,city,amount,tenth\n"
    + "".join(f"{n},{city or ''},{amount},{tenth}\n" for n, city, amount, tenth in ROWS),
    "rates.csv": "city,rate\na,2\nb,3\n",
    "names.csv": "city,rate\na,one\n",
}
INPUTS = {"t": "t.csv", "rates": "rates.csv", "names": "names.csv"}
ONE = "in one task"
#: Each query, and how it is divided.
QUERIES = {
    "select * exclude (tenth), amount * 2 as twice from rows r where r.id > $n": "row-wise",
    "select id, unnest([1, 2]) as u from rows": "row-wise",
    "select id, u from rows, unnest([amount, 2]) t(u)": "row-wise",
    "select city, sum(amount) as amount from rows group by all": "by city",
    "select upper(city) c, count(*) + 1, median(id) from rows where id > 3 group by 1": "by c",
    "select id % 2 as odd, max(id) m from rows group by odd having m > 59": "by odd",
    "select city from rows group by city order by sum(id) desc limit $n": "by city, then as top",
    "select count(*), geomean(1) from rows where false": "as one group",
    "select 1 as one from rows group by all": ONE,
    "select (select sum(amount)) as s from rows": ONE,
    "select distinct city from rows order by all": "by its distinct rows, then as sort",
    "select id from rows order by amount desc, 1": "as sort",
    "select id from rows limit 3": "as top",
    "select *, row_number() over (partition by city order by id) n from rows "
    "qualify n < 3": "by city",
    "select id, first_value(id) over w f, sum(amount) over w s from rows "
    "window w as (partition by city order by id desc)": "by city",
    "with a as (select *, lag(id) over (partition by city order by id) p from rows) "
    "select id - p as gap, count(*) as n from a group by all": "by city, then by gap",
    "select id, rank() over (order by amount) r from rows": ONE,
    "select city, count(*) n from rows group by rollup (city)": ONE,
    "select id from rows where amount > (select avg(amount) from rows)": ONE,
    "select city, sum(amount) / sum(sum(amount)) over () share from rows group by all": ONE,
    "select id from rows union all select 0 order by 1 limit 4 offset 1": ONE,
    "with recursive c(n) as (select 1 union all select n + 1 from c where n < 3) from c": ONE,
    "pivot (select city, amount from rows) on city in ('a', 'b') using sum(amount)": ONE,
    "select id, r.rate, n.rate as word from rows join rates r using (city) "
    "left join names n on n.city = r.city": "row-wise",
    "select id from rows where city in (select city from rates)": "row-wise",
    "select city, sum(amount * rate) s from rows join rates using (city) group by all": ONE,
    "select rate, id from rows right join rates on id = rate * 25": ONE,
}


def workflow(queries, before=(), **job):
    def steps(number, query):
        sources = [source for source in ("rates", "names") if f" {source}" in query]
        output = {"name": f"q{number}", "format": "parquet"}
        return [*before, {"sql": {"query": query, "with": sources}}, {"output": output}]

    jobs = {f"q{n}": {"from": "t", "steps": steps(n, q)} | job for n, q in enumerate(queries)}
    return {"params": {"n": 2}, "inputs": INPUTS, "jobs": jobs}


def test_queries_are_divided_and_give_what_duckdb_does(run):
    result = run(workflow(QUERIES, reducers=2), FILES, split_size=400)
    reference = duckdb.connect()
    for table, file in (INPUTS | {"rows": "t.csv"}).items():
        reference.execute(f"CREATE TABLE {table} AS FROM '{run.folder / file}'")
    plan = next(event.plan for event in result.events if isinstance(event, Planned))
    said = {r["jobs"][0]: r["text"] for r in plan["reasons"] if r["pass"] == "divide"}
    for number, (query, how) in enumerate(QUERIES.items()):
        found = result.rows(f"q{number}")
        expected = reference.execute(query.replace("$n", "2")).fetchall()
        if "as sort" not in how and "as top" not in how:
            found, expected = sorted(found, key=repr), sorted(expected, key=repr)
        assert found == expected, query
        assert f"runs {how}" in said[f"q{number}"], query
    assert list(result.outputs()["q4"]["columns"]) == ["c", "(count(*) + 1)", "median(id)"]


def test_sums_are_exact_and_ties_are_settled(run):
    queries = [
        "select sum(tenth) from rows",
        "select sum(t) from (select tenth as t from rows union all select 0)",
        "select max(s) from (select sum(tenth) over (order by id) s from rows)",
        "select id from rows qualify row_number() over (partition by city) = 1 order by 1",
        "select distinct on (city) id from rows",
    ]
    shuffled = [{"distinct": {}}]
    whole = run(workflow(queries, shuffled), FILES)
    divided = run(workflow(queries, shuffled, reducers=3), split_size=300)
    assert [divided.rows(f"q{n}") for n in range(4)] == [[(6.0,)]] * 3 + [[(1,), (3,), (7,)]]
    assert divided.everything() == whole.everything()


def test_a_query_can_name_no_file_table_function_or_setting(run):
    refused = {
        "from 't.csv'": "there is no table t.csv",
        "from read_csv('t.csv')": "read_csv can't be used",
        "select (select count(*) from glob('*')) from rows": "glob can't be used",
        "from rows, query('select 1')": "query can't be used",
        "from information_schema.tables": "there is no table information_schema.tables",
        "with pg_settings as (from pg_settings) from pg_settings": "does not exist|ircular",
        "select current_setting('threads') from rows": "looks at the engine",
        "describe rows": "can only select from rows",
        "copy rows to 'x.csv'": "only a select",
        "select 1; select 2": "write one query",
        "from rows using sample 1": "Use a sample step",
        "select amout from rows": "Did you mean amount",
        "select list_transform([1], x -> x + 1) from rows": "write lambda x:",
    }
    with pytest.raises(WorkflowError) as caught:
        run(workflow(refused), FILES)
    for problem, expected in zip(caught.value.problems, refused.values(), strict=True):
        assert any(text in problem.message for text in expected.split("|")), problem
