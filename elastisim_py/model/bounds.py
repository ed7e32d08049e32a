"""Types with bounds, for the fields of values that are read from files. msgspec checks them."""

from __future__ import annotations

import sys
from typing import Annotated

from msgspec import Meta

Amount = Annotated[float, Meta(ge=0, le=sys.float_info.max)]  # finite and not negative
# A length of time, which a file may also spell as 90min, 6h or 30d.
Seconds = Annotated[float, Meta(ge=0, le=sys.float_info.max, extra={"unit": "s"})]
Count = Annotated[int, Meta(ge=0, le=2**53)]
PositiveCount = Annotated[int, Meta(ge=1, le=2**53)]
# Half of a surrogate pair, which Python and YAML allow, cannot be written to a file.
Text = Annotated[str, Meta(pattern="^[^\ud800-\udfff]*$")]


class FieldError(ValueError):
    """A struct's `__post_init__` raises it for fields that contradict each other."""

    def __init__(self, cause: str, key: str = "") -> None:
        super().__init__(cause)
        self.key = key
