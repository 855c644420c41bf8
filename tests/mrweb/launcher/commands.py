import subprocess

from tests.mrweb.servers import MRWEB, clean_environment


def mrweb(*arguments, env=None, stdin=""):
    return subprocess.run(
        [*MRWEB, *map(str, arguments)],
        env=clean_environment(**(env or {})),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=300,
    )


def refusal(*arguments, **options):
    """What a command says as it refuses to go on."""
    done = mrweb(*arguments, **options)
    assert done.returncode == 2, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr
