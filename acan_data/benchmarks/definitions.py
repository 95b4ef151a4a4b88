"""Which classes and which split make each benchmark."""

from collections.abc import Mapping
from dataclasses import dataclass

from acan_data.benchmarks import catalogue
from acan_data.benchmarks.lists import ListFormat, PathLists, TaggedLists
from acan_data.system.download import Download


@dataclass(frozen=True)
class Side:
    """One domain of a benchmark."""

    raw: str
    lists: ListFormat
    class_of: Mapping[str, str]
    """The raw dataset's class folders to the benchmark's classes."""
    expected: Mapping[str, tuple[int, str]]
    """Each split's count of clips and digest of names, which catch a wrong list."""


@dataclass(frozen=True)
class Benchmark:
    classes: list[str]
    sides: Mapping[str, Side]


_UCF_FOLDERS = {
    "climb": ["RockClimbingIndoor", "RopeClimbing"],
    "fencing": ["Fencing"],
    "golf": ["GolfSwing"],
    "kick_ball": ["SoccerPenalty"],
    "pullup": ["PullUps"],
    "punch": ["Punch", "BoxingPunchingBag", "BoxingSpeedBag"],
    "pushup": ["PushUps"],
    "ride_bike": ["Biking"],
    "ride_horse": ["HorseRiding"],
    "shoot_ball": ["Basketball"],
    "shoot_bow": ["Archery"],
    "walk": ["WalkingWithDog"],
}
_ARID_CLASSES = ["drink", "jump", "pick", "pour", "push", "run", "sit", "stand", "turn", "walk", "wave"]
_DAILY_CLASSES = ["drink", "jump", "pick", "pour", "push", "run", "walk", "wave"]


def _hmdb(classes: list[str], **expected: tuple[int, str]) -> Side:
    return Side("hmdb51", TaggedLists(catalogue.HMDB_LISTS), {name: name for name in classes}, expected)


def _ucf(**expected: tuple[int, str]) -> Side:
    lists = PathLists({f"{split}list01.txt": (split, catalogue.UCF_LISTS) for split in expected})
    return Side(
        "ucf101", lists, {folder: name for name, folders in _UCF_FOLDERS.items() for folder in folders}, expected
    )


def _arid(classes: list[str], downloads: Mapping[str, Download], **expected: tuple[int, str]) -> Side:
    lists = PathLists({download.name: (split, download) for split, download in downloads.items()})
    return Side("arid", lists, {name.capitalize(): name for name in classes}, expected)


BENCHMARKS = {
    "ucf-hmdb-full": Benchmark(
        list(_UCF_FOLDERS),
        {
            "ucf": _ucf(train=(1438, "fe66d636ba67744f"), test=(571, "a3ab84fab0c201ee")),
            "hmdb": _hmdb(list(_UCF_FOLDERS), train=(840, "3d9b112ae927cb80"), test=(360, "52a5546b427e5e89")),
        },
    ),
    "hmdb-arid": Benchmark(
        _ARID_CLASSES,
        {
            "hmdb": _hmdb(_ARID_CLASSES, train=(770, "883a6d36b1a6086b"), test=(330, "ccfed62b92b9cdc8")),
            "arid": _arid(
                _ARID_CLASSES, catalogue.ARID_V1_LISTS, train=(2288, "5c284d9f07a63bef"), test=(823, "8030e976b1aede29")
            ),
        },
    ),
    "daily-da": Benchmark(
        _DAILY_CLASSES,
        {
            "hmdb": _hmdb(_DAILY_CLASSES, train=(560, "9a61766baa978f11"), test=(240, "47466941b11019ad")),
            "arid": _arid(
                _DAILY_CLASSES,
                catalogue.ARID_DAILY_LISTS,
                train=(2776, "176b2e0a1282e983"),
                test=(1289, "0219691e94981be7"),
            ),
        },
    ),
}

LOW_LIGHT_SIDE = _hmdb(
    ["catch", "dribble", "fall_floor", "hit", "jump", "kick_ball", "push", "run", "shoot_ball", "walk"],
    train=(700, "b18be8134e326772"),
    test=(300, "d70109abb1e54272"),
)
