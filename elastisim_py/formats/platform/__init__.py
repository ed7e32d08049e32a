"""SimGrid's platform XML.

SimGrid ends the process on most faults in a platform, so we read and check the file first, and hand
SimGrid a cleaned copy.
"""

from elastisim_py.formats.platform.crossbar import crossbar_platform, crossbar_xml
from elastisim_py.formats.platform.reader import read_platform

__all__ = ["crossbar_platform", "crossbar_xml", "read_platform"]
