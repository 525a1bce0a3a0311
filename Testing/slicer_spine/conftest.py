from host.fixtures import clean_application  # noqa: F401
