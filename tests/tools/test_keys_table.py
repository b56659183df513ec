from keys_table import PAGE, with_current_table

from edu_dist.config import Config, flatten


def test_the_manuals_table_is_the_schemas():
    page = PAGE.read_text()
    assert all(f"| `{key}" in page for key in flatten(Config()))
    assert with_current_table(page) == page, "run python tools/keys_table.py"
