"""The only classes that a model file may name."""

# Stored name -> import path. Files in the wild hold the names: a class may move, its name may not change.
CLASSES = {
    "CertifiedApproximation": "sinapsa.active.certified_result.CertifiedApproximation",
    "CompactLayer": "sinapsa.rbf.compact.network.HiddenLayer",
    "CompactNetwork": "sinapsa.rbf.compact.network.CompactNetwork",
    "CompactRBFRegressor": "sinapsa.rbf.compact.regressor.CompactRBFRegressor",
    "Interpolant": "sinapsa.rbf.interpolant.Interpolant",
    "Kernel": "sinapsa.kernels.kernel.Kernel",
    "KernelTerm": "sinapsa.kernels.kernel.Term",
    "Network": "sinapsa.rbf.network.Network",
    "NetworkSettings": "sinapsa.rbf.settings.Settings",
    "Region": "sinapsa.rbf.region.Region",
    "Spread": "sinapsa.rbf.calibration.Spread",
    "RBFClassifier": "sinapsa.rbf.classifier.RBFClassifier",
    "RBFInterpolator": "sinapsa.rbf.interpolator.RBFInterpolator",
    "RBFRegressor": "sinapsa.rbf.regressor.RBFRegressor",
    "TableInput": "sinapsa.tables.inputs.Input",
    "TableModel": "sinapsa.tables.model.TableModel",
}
