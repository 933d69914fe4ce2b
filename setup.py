"""All else is in setup.cfg, whose `find:` cannot place saved_models/ inside the package."""

from setuptools import find_packages, setup

setup(packages=[*find_packages(include=["tf_transformer*"]), "tf_transformer.saved_models"])
