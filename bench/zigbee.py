"""What planish smooths of every device that Zigbee2MQTT supports, with and without its list of devices.

node bench/zigbee_devices.js > devices.json
python -m bench.zigbee devices.json
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from planish.engine import Engine, EngineSettings
from planish.messages import Batch
from planish.notices import Notices

NOW = 1_773_480_600.0
PUBLISHED, SETTABLE = 1, 2  # bits of `access`
SAME_UNIT = {"lux": "lx", "C": "°C", "℃": "°C", "℉": "°F"}


def numbers(exposes, path=()):
    """Each numeric field that a device publishes, by its path."""
    for expose in exposes:
        own = (*path, expose["property"]) if expose.get("property") else path
        if "features" in expose:
            yield from numbers(expose["features"], own)
        elif expose["type"] == "numeric" and expose["access"] & PUBLISHED:
            yield own, expose


def state(paths, value):
    document = {}
    for *parents, name in paths:
        node = document
        for parent in parents:
            node = node.setdefault(parent, {})
        node[name] = value
    return json.dumps(document).encode()


def count(devices, announcement, value):
    engine, counts = Engine(EngineSettings(), Notices(), ""), Counter()
    if announcement:
        engine.process(Batch(["zigbee2mqtt/bridge/devices"], [announcement], [NOW], [0], [True]))
    for device in devices:
        fields = list(numbers(device["definition"]["exposes"]))
        topic, payload = f"zigbee2mqtt/{device['friendly_name']}", state([path for path, _ in fields], value)
        read = {one.source.path: one.source for one in engine.reader.explain(topic, payload, NOW).readings}
        for path, expose in fields:
            access = "settable" if expose["access"] & SETTABLE else "read-only"
            counts[f"{access} fields"] += 1
            if path in read:
                counts[f"{access} fields smoothed"] += 1
                given, unit = expose.get("unit", "").strip(), engine.reader.describe(read[path]).unit
                counts["wrong units"] += bool(given and unit and unit != SAME_UNIT.get(given, given))
                counts["totals in Wh or kWh smoothed"] += given.endswith("Wh")
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("devices", type=Path)
    parser.add_argument("--value", type=float, default=21, help="of every field; a fraction is never taken for a state")
    args = parser.parse_args()
    announcement = args.devices.read_bytes()
    devices = json.loads(announcement)
    told, untold = count(devices, announcement, args.value), count(devices, None, args.value)
    print(f"{f'{len(devices):,} devices':32}{'with the list':>15}{'without':>10}")
    for name in sorted({*told, *untold}):
        print(f"{name:32}{told[name]:>15,}{untold[name]:>10,}")


if __name__ == "__main__":
    main()
