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

    @property
    def raws(self) -> list[str]:
        return list(dict.fromkeys(side.raw for side in self.sides.values()))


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
_UCF_PARTIAL_FOLDERS = dict(
    sorted(
        (
            _UCF_FOLDERS
            | {
                "climb": ["RockClimbingIndoor"],
                "punch": ["Punch"],
                "dive": ["Diving"],
                "handstand": ["HandstandWalking"],
            }
        ).items()
    )
)
_IN_HMDB_PARTIAL = ["climb", "dive", "fencing", "golf", "handstand", "kick_ball", "pullup"]
_IN_UCF_PARTIAL = ["dive", "fencing", "golf", "handstand", "ride_bike", "shoot_ball", "shoot_bow"]
_ARID_CLASSES = ["drink", "jump", "pick", "pour", "push", "run", "sit", "stand", "turn", "walk", "wave"]
_DAILY_CLASSES = ["drink", "jump", "pick", "pour", "push", "run", "walk", "wave"]
_ARID_PARTIAL_CLASSES = [name for name in _ARID_CLASSES if name != "walk"]
_IN_ARID_PARTIAL = _ARID_CLASSES[:5]


def _hmdb(classes: list[str], **expected: tuple[int, str]) -> Side:
    return Side("hmdb51", TaggedLists(catalogue.HMDB_LISTS), {name: name for name in classes}, expected)


def _ucf(classes: Mapping[str, list[str]], **expected: tuple[int, str]) -> Side:
    lists = PathLists({f"{split}list01.txt": (split, catalogue.UCF_LISTS) for split in expected})
    return Side("ucf101", lists, {folder: name for name, folders in classes.items() for folder in folders}, expected)


def _arid(classes: list[str], downloads: Mapping[str, Download], **expected: tuple[int, str]) -> Side:
    lists = PathLists({download.name: (split, download) for split, download in downloads.items() if split in expected})
    return Side("arid", lists, {name.capitalize(): name for name in classes}, expected)


BENCHMARKS = {
    "ucf-hmdb-full": Benchmark(
        list(_UCF_FOLDERS),
        {
            "ucf": _ucf(_UCF_FOLDERS, train=(1438, "fe66d636ba67744f"), test=(571, "a3ab84fab0c201ee")),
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
    "ucf-hmdb-partial": Benchmark(
        list(_UCF_PARTIAL_FOLDERS),
        {
            "ucf": _ucf(_UCF_PARTIAL_FOLDERS, train=(1324, "44a65e769a833e7e")),
            "hmdb-partial": _hmdb(_IN_HMDB_PARTIAL, train=(490, "78aca37d0f379105"), test=(210, "dbd63f138b0e32e0")),
            "hmdb": _hmdb(list(_UCF_PARTIAL_FOLDERS), train=(980, "c251b2652af8f7d7")),
            "ucf-partial": _ucf(
                {name: _UCF_PARTIAL_FOLDERS[name] for name in _IN_UCF_PARTIAL},
                train=(658, "4b8afe9671b959f5"),
                test=(266, "a5e0704160624833"),
            ),
        },
    ),
    "hmdb-arid-partial": Benchmark(
        _ARID_PARTIAL_CLASSES,
        {
            "hmdb": _hmdb(_ARID_PARTIAL_CLASSES, train=(700, "bf047cf9f2d53fc5")),
            "arid-partial": _arid(
                _IN_ARID_PARTIAL,
                catalogue.ARID_V1_LISTS,
                train=(1007, "3705f4d6b280feda"),
                test=(390, "3a996d9015e8d677"),
            ),
            "arid": _arid(_ARID_PARTIAL_CLASSES, catalogue.ARID_V1_LISTS, train=(2012, "66e36f3effedfd4a")),
            "hmdb-partial": _hmdb(_IN_ARID_PARTIAL, train=(350, "d811ddeee1513f74"), test=(150, "07c3754a4429447d")),
        },
    ),
}

LOW_LIGHT_SIDE = _hmdb(
    ["catch", "dribble", "fall_floor", "hit", "jump", "kick_ball", "push", "run", "shoot_ball", "walk"],
    train=(700, "b18be8134e326772"),
    test=(300, "d70109abb1e54272"),
)
