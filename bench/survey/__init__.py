"""Times what no other job does, small and large, so that the largest cost stands out."""

from survey import commands, deliveries, routes, sources
from workbench import Workbench

PARTS = {
    "commands": commands.main,
    "routes": routes.main,
    "sources": sources.main,
    "deliveries": deliveries.main,
}


def main(bench: Workbench) -> None:
    for part in bench.options.part:
        PARTS[part](bench)
