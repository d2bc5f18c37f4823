"""Regularization networks: map the inputs, map the target, select hyperparameters, condition, calibrate."""

# Parts, under their names in the model file. They are imported when a fit or a file first needs them.

# The steps of the input map that come before scaling, in order.
ENCODERS = {
    "Angles": "sinapsa.rbf.angles.Angles",
}
# The search starts with even noise, and tries the others on its leader.
NOISE_MODELS = {
    "EvenNoise": "sinapsa.rbf.noise.Noise",
}
