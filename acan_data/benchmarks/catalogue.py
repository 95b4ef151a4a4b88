"""Where the raw datasets and their official split files are published."""

from acan_data.system.download import Download

_HMDB = "hf://datasets/Serrelab/hmdb51"
_MFNET = "https://raw.githubusercontent.com/cypw/PyTorch-MFNet/4d3434efe24f90b1b8d49aba5c1512a9a401de57"
_ARID_V1 = "https://raw.githubusercontent.com/xuyu0010/ARID_v1/b03d0975f41547e8aa78929b8e26a62248f8e18f"
_ATCON = "https://raw.githubusercontent.com/xuyu0010/ATCoN/660e20820aca5a991c859920b3e430be78231131"


def _hmdb(name: str, md5: str) -> Download:
    return Download((f"{_HMDB}/{name}",), "md5", md5)


def _arid(repository: str, name: str, sha256: str) -> Download:
    return Download((f"{repository}/dataset/ARID/raw/list_cvt/{name}",), "sha256", sha256)


HMDB_VIDEOS = _hmdb("hmdb51_org.rar", "517d6f1f19f215c45cdd4d25356be1fb")
HMDB_LISTS = _hmdb("test_train_splits.rar", "15e67781e70dcfbdce2d7dbb9b3344b5")
UCF_VIDEOS = Download(
    ("https://storage.googleapis.com/thumos14_files/UCF101_videos.zip",),
    "sha256",
    "dabf56f573cd19c79e096563529fec8126a2a34e18e10c72eb621dd687532b0d",
)
# The same two lists in other columns, for when UCF's own server fails.
_UCF_LIST_COPIES = {
    name: Download((f"{_MFNET}/dataset/UCF101/raw/list_cvt/{name}",), "git", blob)
    for name, blob in {
        "trainlist01.txt": "bcf38a446aa412dfd433dc08f95dcda30b50d8e8",
        "testlist01.txt": "1153be7aae984e5f6886412e12c4f9758efc403e",
    }.items()
}
UCF_LISTS = Download(
    ("https://www.crcv.ucf.edu/data/UCF101/UCF101TrainTestSplits-RecognitionTask.zip",),
    "sha256",
    "5c0d1a53b8ed364a2ac830a73f405e51bece7d98ce1254fd19ed4a36b224bd27",
    substitutes=tuple(_UCF_LIST_COPIES.values()),
)
ARID_V1_LISTS = {
    "train": _arid(
        _ARID_V1, "ARID_split1_train.txt", "3169e4f6520311965a999f613f5e19a477fa7a78c7614933c58523d69f72caa7"
    ),
    "test": _arid(_ARID_V1, "ARID_split1_test.txt", "46d81716111287d46ff49ce79a8907b5685ec9832c8fbbe1be9866f01528d9ad"),
}
ARID_DAILY_LISTS = {
    "train": _arid(_ATCON, "arid_msda_train.txt", "738335bed2be8b61dc44e76a55c28d822bda1d4483650ddae07caf3c682f0594"),
    "test": _arid(_ATCON, "arid_msda_test.txt", "6f7d23e22352d28243d34a20553a788be4ff4db794fe91de483cee3e77b4ffd5"),
}

PUBLIC_FILES = {
    "ucf101": (UCF_LISTS, UCF_VIDEOS),
    "hmdb51": (HMDB_LISTS, HMDB_VIDEOS),
    "arid": (*ARID_V1_LISTS.values(), *ARID_DAILY_LISTS.values()),
}
ARID_REQUEST = (
    "ARID's videos are given out on request: ask at https://xuyu0010.github.io/arid.html, "
    "then pass the zip (ARID_v1_5_211015.zip) to `acan build` as --arid."
)
