"""Times what the comparisons with peers leave out, each on a small input and on one at least ten times larger.

python -m bench.width [formats] [messages] [stages] [fits] [files] [long_file] [transports] [page] [restart]

Figures are CPU time for one unit of work. A ratio near 1 means that the cost is linear. Below 1, a fixed cost shows.
"""

import argparse
import gc
import itertools
import json
import resource
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import Request, urlopen

import numpy as np

import planish
from bench.loadgen import Driver, cpu_seconds
from planish.engine import Engine, EngineSettings
from planish.engine.records import Tally
from planish.messages import Batch
from planish.notices import Notices
from planish.payloads.formats.sparkplug_wire import Payload
from tests.servers import HOST, Daemon, Mosquitto, free_port, program

START = 1_790_000_000
SHORTEST = 0.1  # CPU-seconds that one figure rests on
HEARD = [Tally.SAMPLES, Tally.REPEATS]
RANDOM = np.random.default_rng(1)


def heading(title, *columns):
    print(f"\n| {' | '.join([title, *columns])} |\n|---{'|--:' * len(columns)}|")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def figure(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}"


def table(title, cases):
    """Each case is a name, two sizes, and a function from a size to the seconds that a unit costs."""
    heading(title, "Small", "µs", "Large", "µs", "Ratio")
    for name, small, large, cost in cases:
        few, many = cost(small), cost(large)
        row(name, f"{small:,}", figure(1e6 * few), f"{large:,}", figure(1e6 * many), f"{many / few:.2f}")


def cpu_time(prepare):
    """The least of several runs of what `prepare` returns. The first run may compile or learn, and does not count."""
    times = []
    while len(times) < 3 or sum(times[1:]) < SHORTEST:
        action, started = prepare(), time.process_time()
        action()
        times.append(time.process_time() - started)
    return min(times[1:])


def noisy(count):
    """A slow swing, with noise and one spike in a hundred."""
    spikes = 30 * (RANDOM.random(count) < 0.01)
    return (20 + 5 * np.sin(np.arange(count) / 300) + RANDOM.normal(0, 0.5, count) + spikes).round(2)


def iso(ts):
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(ts))


def sparkplug(ts, values):
    metrics = [{"name": b"level%d" % i, "datatype": 10, "double_value": value} for i, value in enumerate(values)]
    return Payload(timestamp=1000 * ts, metrics=metrics).SerializeToString()


# A topic, and a payload from a time and some values.
ONE_READING = {
    "Bare number": ("in/{}", lambda ts, values: values[0]),
    "Number with a unit": ("in/{}", lambda ts, values: f"{values[0]} °C"),
    "JSON": ("in/{}", lambda ts, values: {"ts": ts, "value": values[0]}),
    "JSON, ISO time": ("in/{}", lambda ts, values: {"time": f"{iso(ts)}Z", "value": values[0]}),
    "JSON, quoted number": ("in/{}", lambda ts, values: {"value": str(values[0])}),
    "Zigbee2MQTT": ("zigbee2mqtt/{}", lambda ts, values: {"temperature": values[0], "linkquality": ts % 255}),
    "Tasmota": (
        "tele/{}/SENSOR",
        lambda ts, values: {"Time": iso(ts), "DS18B20": {"Id": "0316A2", "Temperature": values[0]}, "TempUnit": "C"},
    ),
    "Line protocol": ("in/{}", lambda ts, values: f"air,room=attic temperature={values[0]} {ts}000000000"),
    "SenML": ("in/{}", lambda ts, values: [{"n": "temperature", "u": "Cel", "t": ts, "v": values[0]}]),
    "Sparkplug B": ("spBv1.0/plant/NDATA/{}", sparkplug),
}
MANY_READINGS = {
    "Wide JSON": ("in/{}", lambda ts, values: {f"level{i}": value for i, value in enumerate(values)}),
    "Wide line protocol": ("in/{}", lambda ts, values: "air " + ",".join(f"f{i}={v}" for i, v in enumerate(values))),
    "Wide Sparkplug B": ("spBv1.0/plant/NDATA/{}", sparkplug),
    "Batched JSON": ("in/{}", lambda ts, values: [{"ts": ts + i / 4096, "value": v} for i, v in enumerate(values)]),
    "Batched line protocol": (
        "in/{}",
        lambda ts, values: "\n".join(f"air level={value} {ts}{i:04}00000" for i, value in enumerate(values)),
    ),
    "Batched SenML": (
        "in/{}",
        lambda ts, values: [{"n": "level", "t": ts + i / 4096, "v": value} for i, value in enumerate(values)],
    ),
}


def encoded(payload):
    if isinstance(payload, bytes):
        return payload
    return (payload if isinstance(payload, str) else json.dumps(payload)).encode()


def engine_cost(form, topics, readings=1, batch=500, fresh=False):
    """For one reading, from bytes in to bytes out. A round is one message on every topic."""
    (topic, payload), clock, engines = form, itertools.count(START), []

    def process(engine, batches):
        before = engine.tally[HEARD].sum()
        for one in batches:
            engine.process(one)
        assert engine.tally[HEARD].sum() - before == topics * readings, "some readings were left alone"

    def prepare():
        if fresh or not engines:
            engines[:] = [Engine(EngineSettings(), Notices(), "")]
        ts, batches = next(clock), [Batch() for _ in range(0, topics, batch)]
        for i, values in enumerate(noisy(topics * readings).reshape(topics, -1).tolist()):
            batches[i // batch].add(topic.format(f"unit{i}"), encoded(payload(ts, values)), float(ts))
        return partial(process, engines[0], batches)

    return cpu_time(prepare) / (topics * readings)


def formats():
    cases = [(name, 500, 10_000, partial(engine_cost, form)) for name, form in ONE_READING.items()]
    for name in ("Bare number", "JSON"):
        cases.append((f"{name}, a new topic", 500, 10_000, partial(engine_cost, ONE_READING[name], fresh=True)))
    table("The engine: a message, by topics", cases)


def messages():
    cases = [(name, 20, 2000, partial(engine_cost, form, 4)) for name, form in MANY_READINGS.items()]
    table("The engine: a reading, by readings in a message", cases)
    by_batch = partial(engine_cost, ONE_READING["JSON"], 1000, 1)
    table("The engine: a message, by messages in a batch", [("JSON", 1, 20, by_batch)])


def stages():
    def cost(stage, count):
        t, y = START + np.arange(count, dtype=float), noisy(count)
        y = y.cumsum() if stage == "counter" else 1.0 * (y > 20) if stage == "logistic" else y
        spec = [{"stage": "range", "min": 0, "max": 40}] if stage == "range" else stage
        return cpu_time(lambda: partial(planish.Smoother(spec).feed, t, y)) / count

    names = "auto", "3", "101", "3R", "H", "spline", "range", "angle", "counter", "logistic"
    table("A stage: a sample, by samples", [(f"`{name}`", 10_000, 200_000, partial(cost, name)) for name in names])


def fits():
    def cost(fit, count):
        x, y = np.sort(RANDOM.uniform(0, 100, count)), noisy(count)
        on = 1.0 * (RANDOM.random(count) < 0.5 + 0.4 * np.sin(x / 8))
        return cpu_time(lambda: partial(fit, x, y, on)) / count

    def surface(x, y, on):
        return planish.thin_plate_spline(np.column_stack([x, RANDOM.uniform(0, 100, len(x))]), y)

    curves = {
        "`natural_basis`, 12 knots": lambda x, y, on: planish.natural_basis(x, np.linspace(0, 100, 12)),
        "`regression_spline`, 12 knots": lambda x, y, on: planish.regression_spline(x, y, 12),
        "`logistic_regression`, 2 features": lambda x, y, on: planish.logistic_regression(np.column_stack([x, y]), on),
        "`logistic_regression_spline`, 12 knots": lambda x, y, on: planish.logistic_regression_spline(x, on, 12),
        "`logistic_smoothing_spline`": lambda x, y, on: planish.logistic_smoothing_spline(x, on),
    }
    cases = [(name, 3000, 60_000, partial(cost, fit)) for name, fit in curves.items()]
    table("A fit: a point, by points", [*cases, ("`thin_plate_spline`", 100, 1000, partial(cost, surface))])


def smooth_file(count, *options, line="{},{}\n", name="in.csv", time_as=str):
    """The CPU-seconds and the seconds that the whole command takes."""
    with TemporaryDirectory() as folder:
        with Path(folder, name).open("w") as file:
            file.write("time,temperature\n" if name.endswith(".csv") else "")
            file.writelines(map(line.format, map(time_as, range(START, START + count)), map(float, noisy(count))))
        command = [sys.executable, "-m", "planish", "smooth", name, "-o", "out.csv", *options]
        used, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used, time.perf_counter() - started


def files():
    def cost(options, form, count):
        return smooth_file(count, *options, **form)[0] / count

    kinds = {
        "CSV": ((), {}),
        "CSV, ISO times": ((), {"time_as": iso}),
        "CSV, `--hindsight`": (["--hindsight"], {}),
        "JSON lines": ((), {"name": "in.jsonl", "line": '{{"time":{},"temperature":{}}}\n'}),
    }
    smooth_file(1000, "--hindsight")  # compiles
    cases = [(name, 50_000, 500_000, partial(cost, *kind)) for name, kind in kinds.items()]
    table("`planish smooth`, its start included: a row, by rows", cases)


def long_file(count=10_000_000):
    smooth_file(1000)  # compiles
    heading("`planish smooth`", "Rows a CPU-second", "Rows a second")
    row(f"{count:,} rows of CSV", *(figure(count / seconds) for seconds in smooth_file(count)))


@contextmanager
def filled(topics, tls=False, protocol="5"):
    """A daemon behind Mosquitto that has heard each topic twice, and its load generator."""
    with TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        key, certificate = folder / "key.pem", folder / "certificate.pem"
        request = f"req -x509 -newkey ed25519 -nodes -subj /CN=broker -addext subjectAltName=IP:{HOST}".split()
        command = [program("openssl"), *request, "-keyout", key, "-out", certificate]
        subprocess.run(command, check=True, capture_output=True)
        with Mosquitto(folder, f"listener {port} {HOST}", f"certfile {certificate}", f"keyfile {key}") as broker:
            config = f"[broker]\nprotocol = '{protocol}'\n" + (f"ca_file = '{certificate}'" if tls else "")
            url = f"mqtts://{HOST}:{port}" if tls else broker.url
            with Daemon(folder, url, "--topic", "in/#", config=config) as daemon:
                driver = Driver(broker.port, topics=topics)
                assert driver.run(60, limit=2 * topics, patience=5)["lost"] <= 0
                yield daemon, driver
                driver.close()


def transports():
    def cost(options, topics):
        with filled(topics, **options) as (daemon, driver):
            result = driver.run(1.5, pids={"daemon": daemon.process.pid}, patience=5)
        assert result["lost"] <= 0, result
        return 1 / result["daemon_msg_per_cpu_s"]

    kinds = {"MQTT 5": {}, "MQTT 5, TLS": {"tls": True}, "MQTT 3.1.1": {"protocol": "3.1.1"}}
    cases = [(name, 500, 5000, partial(cost, options)) for name, options in kinds.items()]
    table("The daemon through Mosquitto, QoS 0: a message, by topics", cases)


def page(small=1000, large=20_000):
    series = "smooth/in/7/value"
    points = [{"ts": START + i, "raw": raw} for i, raw in enumerate(noisy(500).tolist())]
    questions = {
        "/metrics": None,
        "/api/status": None,
        "/api/series": None,
        "/api/series?search=77": None,
        f"/api/points?series={series}": None,
        "/api/spline": {"series": series, "points": points},
        "/api/try": {"series": series, "points": points, "pipeline": "3RH"},
    }

    def cost(daemon, path, repeats=10):
        body = questions[path] and encoded(questions[path])
        request = Request(daemon.http + path, body, {"Content-Type": "application/json"})
        urlopen(request).read()  # may compile
        used = cpu_seconds(daemon.process.pid)
        for _ in range(repeats):
            urlopen(request).read()
        return (cpu_seconds(daemon.process.pid) - used) / repeats

    costs = {path: {} for path in questions}
    for topics in (small, large):
        with filled(topics) as (daemon, _):
            for path in questions:
                costs[path][topics] = cost(daemon, path)
    cases = [(f"`{path}`", small, large, costs[path].get) for path in questions]
    table("HTTP: a whole request, by series", cases)


def restart():
    heading("A restart after `kill -9` under load", "CPU-seconds", "Seconds until ready")
    for topics in (1000, 100_000):
        with filled(topics) as (daemon, driver):
            driver.run(3, patience=5)
            daemon.kill()
            started = time.perf_counter()
            daemon.start()
            waited = time.perf_counter() - started
            assert f"{topics} series resumed" in daemon.log, daemon.log
            row(f"{topics:,} series", figure(cpu_seconds(daemon.process.pid)), figure(waited))


if __name__ == "__main__":
    parts = formats, messages, stages, fits, files, long_file, transports, page, restart
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(by_name))
    Engine(EngineSettings(), Notices(), "").warm_up()
    gc.freeze()  # as the daemon does
    for part in parser.parse_args().parts:
        by_name[part]()
