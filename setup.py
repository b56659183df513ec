"""Package layout. The metadata is in pyproject.toml."""

from setuptools import find_packages, setup

# These lie where users look for them in a checkout, and ship inside the package.
ELSEWHERE = {"edu_dist.ds_configs": "ds_configs", "edu_dist.studies": "tools/studies"}

setup(
    packages=[*find_packages(include=["edu_dist", "edu_dist.*"]), "edu_dist.recipes", *ELSEWHERE],
    package_dir={"edu_dist": "edu_dist", **ELSEWHERE},
    package_data={
        "edu_dist": ["py.typed"],
        "edu_dist.audit": ["page/*", "*.json", "*.yaml"],
        "edu_dist.teach": ["*.yaml"],
        "edu_dist.serving": ["page/*"],
        "edu_dist.recipes": ["*.yaml"],
        "edu_dist.ds_configs": ["*.json"],
        "edu_dist.studies": ["*.yaml"],
    },
)
