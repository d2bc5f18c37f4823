"""The nearest-prototype search of maps, LVQ and competitive learning."""
