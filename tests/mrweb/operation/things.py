"""One of everything, made through the API."""

import secrets


def document(dataset):
    steps = [{"aggregate": {"by": ["city"], "values": {"n": "sum(n)"}}}, {"output": "totals"}]
    return {
        "format": 1,
        "name": f"Totals of {dataset}",
        "inputs": {"sales": {"dataset": dataset}},
        "jobs": {"total": {"from": "sales", "steps": steps}},
    }


def make(server):
    api, name = server.api(), f"sales {secrets.token_hex(3)}"
    files = {f"{n}.csv": f"city,n\nOslo,{n}\nBern,1\n" for n in range(3)}
    dataset = server.upload(name, files)
    workflow = api.post("/api/v1/workflows", json={"document": document(name)}).json()
    schedule = {"workflow": workflow["id"], "cron": "0 0 1 1 *", "enabled": False}
    return {
        "dataset": dataset["id"],
        "document": workflow["document"],
        "workflow": workflow["id"],
        "version": workflow["version"],
        "schedule": api.post("/api/v1/schedules", json=schedule).json()["id"],
        "run": api.run(workflow["id"])["id"],
    }
