"""Small tables and workflows for tests of reruns."""

SUMS = {"aggregate": {"by": "k", "values": {"total": "sum(n)"}}}


def table(first, count=50):
    return "k,n\n" + "".join(f"{'ab'[n % 2]},{n}\n" for n in range(first, first + count))


def workflow(path="logs", **jobs):
    jobs = {name: {"from": "t", "steps": steps, "keep": True} for name, steps in jobs.items()}
    source = path if isinstance(path, dict) else {"path": path, "format": "csv"}
    return {"inputs": {"t": source}, "jobs": jobs or workflow(sums=[SUMS])["jobs"]}


def amounts(result):
    return result.report["bytes_read"], result.report["bytes_reused"]
