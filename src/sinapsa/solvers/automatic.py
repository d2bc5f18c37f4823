from sinapsa.solvers.dense import solve_dense
from sinapsa.solvers.system import Solution


def solve_to_tolerance(system, values, powers, tol):
    w, c, m = solve_dense(system, values)
    return Solution(w, c, 0, {"solver": m})
