from sinapsa.kernels.direct import DirectSum


class KernelSum(DirectSum):
    def __init__(self, k, c, w, order):
        super().__init__(k, c, w)
