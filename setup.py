"""Package layout. The metadata is in pyproject.toml."""

from setuptools import find_packages, setup

# It lies where users look for it in a checkout, and ships inside the package.
ELSEWHERE = {"edu_dist.ds_configs": "ds_configs"}

setup(
    packages=[*find_packages(include=["edu_dist", "edu_dist.*"]), "edu_dist.recipes", *ELSEWHERE],
    package_dir={"edu_dist": "edu_dist", **ELSEWHERE},
    package_data={
        "edu_dist": ["py.typed"],
        "edu_dist.audit": ["page/*", "*.json", "*.yaml"],
        "edu_dist.teach": ["*.yaml", "*.jsonl"],
        "edu_dist.serving": ["page/*"],
        "edu_dist.recipes": ["*.yaml"],
        "edu_dist.ds_configs": ["*.json"],
        "edu_dist.study": ["shipped/*.yaml"],
    },
)
