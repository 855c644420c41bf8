"""Writes the examples' made-up data again: python examples/generate.py"""

import datetime
import random
from pathlib import Path

HERE = Path(__file__).parent
START = datetime.datetime(2026, 3, 2)


def write(path: str, lines: list[str]) -> None:
    (HERE / path).write_text("".join(f"{line}\n" for line in lines))


def telecom(rng: random.Random) -> None:
    for day in (1, 2):
        lines = []
        for minute in range(400):
            time = f"{START + datetime.timedelta(days=day - 1, minutes=3 * minute):%FT%T}"
            device, port = f"dslam-{rng.randint(1, 6):02}", rng.randint(1, 8)
            if rng.random() < 0.6:
                errors = int(rng.expovariate(1 / (40 * port)))
                fields = ["hlog", time, "north", "v2", rng.randint(1, 512), device, port, errors]
                fields += [rng.randint(-90, -20), "ok"]
            else:
                fields = ["dsl", time, device, port, *(rng.randint(0, 9) for _ in range(58))]
                fields += [int(rng.gauss(52_000 - 3_500 * port, 2_000)), "up"]
            lines.append(",".join(map(str, fields)))
        write(f"telecom/data/feed-{day:02}.csv", lines)


def access_log(rng: random.Random) -> None:
    paths = ["/", "/pricing", "/docs/start", "/docs/api", "/app.css", "/logo.svg", "/old-page"]
    lines = []
    for number in range(500):
        time = START + datetime.timedelta(seconds=800 * number + rng.randint(0, 700))
        path = rng.choices(paths, [30, 10, 14, 8, 20, 16, 3])[0]
        status = 404 if path == "/old-page" else rng.choices([200, 304, 500], [85, 13, 2])[0]
        size = "-" if status == 304 else rng.randint(300, 40_000)
        lines.append(
            f'198.51.100.{rng.randint(1, 40)} - - [{time:%d/%b/%Y:%T} +0000] "GET {path} HTTP/1.1" '
            f'{status} {size} "-" "{rng.choice(["Firefox/140.0", "Safari/26.0", "curl/8.9"])}"'
        )
    write("access_log/access.log", lines)


def nightly_logs(rng: random.Random) -> None:
    """Three days, as logrotate leaves them."""
    paths = ["/", "/search", "/cart", "/checkout", "/account"]
    for day, name in enumerate(["access.log.2", "access.log.1", "access.log"]):
        lines = []
        for number in range(120 + 20 * day):
            time = START + datetime.timedelta(days=day, seconds=500 * number + rng.randint(0, 400))
            path = rng.choices(paths, [40, 25, 15, 10, 10])[0]
            fails = rng.random() < (0.3 if (day, path) == (2, "/checkout") else 0.02)
            lines.append(
                f'203.0.113.{rng.randint(1, 60)} - - [{time:%d/%b/%Y:%T} +0000] "GET {path} '
                f'HTTP/1.1" {502 if fails else 200} {rng.randint(300, 9000)} "-" "Firefox/140.0"'
            )
        write(f"nightly_logs/logs/{name}", lines)


def diamond(rng: random.Random) -> None:
    lines = ["order_id,product,amount,status"]
    for number in range(1, 301):
        product = rng.choice(["chair", "desk", "lamp", "rug", "shelf", "stool"])
        returned = product != "stool" and rng.random() < (0.3 if product == "rug" else 0.08)
        status = "returned" if returned else "delivered"
        lines.append(f"{number},{product},{rng.randint(15, 400)},{status}")
    write("diamond/orders.csv", lines)


def sessions(rng: random.Random) -> None:
    clicks = []
    for visitor in range(1, 21):
        time = START + datetime.timedelta(minutes=rng.randint(0, 300))
        for _ in range(rng.randint(3, 25)):
            pause = rng.randint(3_600, 20_000) if rng.random() < 0.2 else rng.randint(5, 400)
            time += datetime.timedelta(seconds=pause)
            clicks.append(f"{time},v{visitor:02},{rng.choice(['home', 'search', 'item', 'cart'])}")
    write("sessions/clicks.csv", ["time,visitor,page", *sorted(clicks)])


def kmeans(rng: random.Random) -> None:
    lines = ["id,x,y"]
    for number in range(1, 241):
        x, y = rng.choice([(1, 1), (8, 2), (4, 8)])
        lines.append(f"{number},{rng.gauss(x, 0.9):.3f},{rng.gauss(y, 0.9):.3f}")
    write("kmeans/points.csv", lines)


if __name__ == "__main__":
    for make in (telecom, access_log, nightly_logs, diamond, sessions, kmeans):
        make(random.Random(1))
