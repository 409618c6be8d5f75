"""Installing into an Orthanc that the hospital already runs."""

import getpass

from tests.support.server import run


def try_to_install(orthanc, folder, *options, **how):
    """Runs the command with the settings of the worker in `folder`/worker."""
    places = "--orthanc-config", orthanc.configuration, "--into", folder / "ours", "--orthanc-user", getpass.getuser()
    return run("install", "--config", folder / "worker/retina.toml", *places, *options, **how)


def install(orthanc, folder, *options):
    done = try_to_install(orthanc, folder, *options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def restart(orthanc):
    orthanc.kill()
    orthanc.launch().await_ready()


def snapshot(orthanc):
    return {path: path.read_bytes() for path in orthanc.configuration.glob("*.*")}


def without_passwords(orthanc):
    """Gives the start of the [orthanc] section for it."""
    file = orthanc.configuration / "orthanc.json"
    file.write_text(file.read_text().replace('"AuthenticationEnabled": true', '"AuthenticationEnabled": false'))
    orthanc.http.auth = None
    return "".join(line for line in orthanc.section.splitlines(True) if not line.startswith(("user", "password")))
