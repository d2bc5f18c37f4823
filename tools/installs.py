"""Install a wheel and a git URL of this checkout into clean environments, and run the main job in each.

Each runs on every Python given, with the lowest declared and the newest dependencies. It takes uv.
"""

import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
JOB = """
import runpy, subprocess, sys, numpy as np, sinapsa
X = np.random.default_rng(0).random((200, 2))
y = np.sin(6 * X[:, 0]) * X[:, 1]
np.savetxt("runs.csv", np.column_stack([X, y])[:150], delimiter=",", header="a,b,y", comments="")
for command in (
    "fit runs.csv --target y --out model.npz --report report.html",
    "predict model.npz runs.csv --std --gradient --out predicted.csv",
    "export model.npz --out model.py",
):
    subprocess.run([sys.executable, "-m", "sinapsa", *command.split()], check=True)
for predict in sinapsa.load("model.npz").predict, runpy.run_path("model.py")["predict"]:
    assert np.abs(predict(X[150:]) - y[150:]).max() < 1e-2
assert sinapsa.MLPRegressor(random_state=0).fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.99
assert sinapsa.SOM(random_state=0).fit(X).quantization_error(X) < 0.1
"""


def _run(folder, *command):
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command[:6]))} failed:\n{done.stdout}{done.stderr}")


def main(pythons):
    uv = sys.executable, "-m", "uv"
    for python, resolution, source in itertools.product(
        pythons, ("lowest-direct", "highest"), ("wheel", "git")
    ):
        with tempfile.TemporaryDirectory() as folder:
            _run(folder, *uv, "venv", "--python", python)
            install = *uv, "pip", "install", "--python", ".venv"
            # Prebuilt dependencies alone, to show that no compiler is needed.
            versions = "--resolution", resolution, "--only-binary", ":all:", "-r", ROOT / "pyproject.toml"
            _run(folder, *install, *versions)
            if source == "wheel":
                _run(folder, *uv, "build", "--wheel", "--out-dir", ".", ROOT)
            _run(folder, *install, next(Path(folder).glob("*.whl"), f"git+{ROOT.as_uri()}"))
            _run(folder, *uv, "run", "--no-project", "--python", ".venv", "python", "-c", JOB)
        print(f"Python {python}, {resolution} dependencies, from {source}: passed", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["3.11", "3.13"])
