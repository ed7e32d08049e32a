import pytest
from support.browser import CHROMIUM, DRIVER, open_browser


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (CHROMIUM and DRIVER):
        pytest.skip("chromium and chromedriver are not on the PATH")
    with open_browser(tmp_path_factory.mktemp("browser")) as browser:
        yield browser
