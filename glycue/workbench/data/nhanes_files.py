"""CDC's NHANES files, from a folder or downloaded once."""

import zlib
from pathlib import Path

import httpx
import pandas as pd
from platformdirs import user_cache_path
from rich.console import Console

from glycue.errors import InputError
from glycue.files import replacing

CDC = "https://wwwn.cdc.gov/Nchs/Data/Nhanes/Public"
_XPORT = b"HEADER RECORD*******LIB"


class NhanesFiles:
    def __init__(self, folder: Path | None) -> None:
        """The folder holds .xpt files, gzipped or not, at any depth. Without one, they come from CDC."""
        if folder and not folder.is_dir():
            raise InputError(f"{folder} is not a folder.")
        found = sorted(folder.rglob("*")) if folder else ()
        self._folder, self._paths = folder, {path.name.upper().removesuffix(".GZ"): path for path in found}

    def read(self, name: str, year: str) -> pd.DataFrame:
        """`year` is the one under which CDC files the table."""
        path = self._paths.get(f"{name}.XPT") if self._folder else _downloaded(name, year)
        if not path:
            raise InputError(f"The NHANES folder lacks {name}.xpt.")
        try:
            table = pd.read_sas(path, format="xport", encoding="latin1")
        except (OSError, EOFError, ValueError, zlib.error) as error:
            raise InputError(f"{path} is not a SAS transport file: {error}") from None
        # pandas reads SAS's zero as 5.4e-79.
        numbers = table.select_dtypes("number")
        return pd.concat([numbers.mask(numbers.abs() < 1e-70, 0.0), table.drop(columns=numbers.columns)], axis=1)


def _downloaded(name: str, year: str) -> Path:
    path = user_cache_path("glycue") / "nhanes" / f"{name}.xpt"
    if path.is_file():
        return path
    url = f"{CDC}/{year}/DataFiles/{path.name}"
    advice = "Save the files in a folder, and name it with --nhanes."
    try:
        with Console(stderr=True).status(f"Downloading {path.name} from CDC"):
            content = httpx.get(url, follow_redirects=True, timeout=60).raise_for_status().content
    except httpx.HTTPError as error:
        raise InputError(
            f"Cannot download {url}: {str(error).splitlines()[0] if str(error) else 'no answer'}. {advice}"
        ) from None
    # An error page can come with status 200, and must not be kept.
    if not content.startswith(_XPORT):
        raise InputError(f"{url} is not a SAS transport file. {advice}")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(content)
    return path
