"""Where everything lives in a lake. Lakes in the field depend on each line of this."""

import hashlib
import re
from collections.abc import Mapping

from ingest.core.text import safe_name

PARQUET = ".parquet"
# No unit's name has this sign, and it sorts before all that they may have.
SCHEMA_FILE = "/!schema-"

METADATA_PREFIX = "_ingest/"
FORMAT = f"{METADATA_PREFIX}format.json"
MANIFESTS = f"{METADATA_PREFIX}manifests/"
RAW = f"{METADATA_PREFIX}raw/"
DATA = f"{METADATA_PREFIX}data/"
PAST = f"{METADATA_PREFIX}past/"
TRASH = f"{METADATA_PREFIX}trash/"
DAMAGED = f"{METADATA_PREFIX}damaged/"
TEMPORARY = f"{METADATA_PREFIX}tmp/"
LOCKS = f"{METADATA_PREFIX}locks/"

# An id that held a secret is replaced by its hash, so that the manifest stays where it is.
BY_TAG = "tag:"
_TAG_ID = re.compile(BY_TAG + "[0-9a-f]{32}")

# In bytes. A file's name may have 255, and a suffix and an ending are still to come.
_LONGEST_STEM = 220


def digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="surrogatepass")).hexdigest()[:32]


def unit_tag(dataset: str, unit_id: str) -> str:
    return unit_id[len(BY_TAG) :] if _TAG_ID.fullmatch(unit_id) else digest(dataset, unit_id)


def manifests_of(dataset: str) -> str:
    """One flat folder per dataset, so that listing `sih` does not list `sih/rd`."""
    return f"{MANIFESTS}{dataset.replace('/', '~')}/"


def dataset_of(manifest_folder: str) -> str:
    return manifest_folder.replace("~", "/")


def manifest_key(dataset: str, unit_id: str) -> str:
    return f"{manifests_of(dataset)}{unit_tag(dataset, unit_id)}.json"


def index_key(dataset: str) -> str:
    return f"{METADATA_PREFIX}index/{dataset.replace('/', '~')}.gz"


def covered_key(dataset: str) -> str:
    return f"{METADATA_PREFIX}columns/{dataset.replace('/', '~')}.json"


def claim_key(key: str) -> str:
    return f"{METADATA_PREFIX}keys/{digest(key.casefold())}"


def raw_key(sha256: str) -> str:
    return f"{RAW}{sha256}"


def data_key(sha256: str) -> str:
    return f"{DATA}{sha256}"


def past_key(commit: str, position: int) -> str:
    """Where format 1 kept the Parquet of a replaced version."""
    return f"{PAST}{commit}-{position}"


def suggested_stem(dataset: str, partitions: Mapping[str, str], name: str) -> str:
    """The unit's key without its ending."""
    folders = [f"{safe_name(key)}={safe_name(value)}" for key, value in partitions.items()]
    return "/".join([dataset, *map(_not_parquet, [*folders, safe_name(name)])])


def table_stem(stem: str, table: str) -> str:
    """Beside the unit's own key, since Spark skips a folder that is not a partition."""
    folder, _, name = f"{stem}.{table}".rpartition("/")
    if len(name.encode()) > _LONGEST_STEM:
        name = f"{safe_name(name)}-{digest(name)[:8]}"
    return f"{folder}/{name}"


def _not_parquet(name: str) -> str:
    return f"{name[: -len(PARQUET)]}_parquet" if name.lower().endswith(PARQUET) else name
