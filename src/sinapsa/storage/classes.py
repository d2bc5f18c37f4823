"""The only classes that a model file may name."""

# Stored name -> import path. Files in the wild hold the names: a class may move, its name may not change.
CLASSES = {
    "RBFClassifier": "sinapsa.rbf.classifier.RBFClassifier",
    "RBFInterpolator": "sinapsa.rbf.interpolator.RBFInterpolator",
    "RBFRegressor": "sinapsa.rbf.regressor.RBFRegressor",
    "TableInput": "sinapsa.tables.inputs.Input",
    "TableModel": "sinapsa.tables.model.TableModel",
}
