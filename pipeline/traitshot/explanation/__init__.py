"""Why a model gave one photo its answer."""
