from vendorkit import start, vendor  # noqa: F401
