"""A GlassBox tool in Python: it prices a parcel by the started kilo."""

import json
import sys

PROTOCOL = "glassbox.isolated-capability.v1"


def price(parcel: dict[str, int]) -> dict[str, int]:
    kilos = (parcel["grams"] + 999) // 1000
    return {"cents": 300 + 100 * kilos}


request = json.load(sys.stdin)
if request["protocol_version"] != PROTOCOL:
    sys.exit("unknown protocol")
json.dump({"protocol_version": PROTOCOL, "output": price(request["input"])}, sys.stdout)
