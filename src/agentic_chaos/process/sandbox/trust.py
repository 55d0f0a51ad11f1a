"""Gets programs to trust the search's authority, beside those that they trust already."""

import ssl
from collections.abc import Mapping
from pathlib import Path

# Debian and Alpine, Fedora, and SUSE.
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
)
_REPLACING = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE")


def trust(
    certificate: bytes, folder: Path, environment: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The variables to set, and the files to show in place of the system's."""

    def extended(name: str, *candidates: str | None) -> str:
        usual = [Path(each).read_bytes() for each in candidates if each and Path(each).is_file()]
        (folder / name).write_bytes(b"\n".join([*usual[:1], certificate]))
        return str(folder / name)

    system = [path for path in _SYSTEM_BUNDLES if Path(path).is_file()]
    default = [*system, ssl.get_default_verify_paths().cafile]
    given: dict[str, list[str | None]] = {
        name: [environment[name]] for name in _REPLACING if environment.get(name)
    }
    given["NODE_EXTRA_CA_CERTS"] = [environment.get("NODE_EXTRA_CA_CERTS")]
    if environment.get("SSL_CERT_FILE") or any(default):
        given["SSL_CERT_FILE"] = [environment.get("SSL_CERT_FILE"), *default]
    return (
        {name: extended(f"{name}.pem", *paths) for name, paths in given.items()},
        {path: extended(f"system{n}.pem", path) for n, path in enumerate(system)},
    )
