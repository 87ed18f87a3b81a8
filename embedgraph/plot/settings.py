"""The choices and defaults for pictures, in a module that is cheap to import."""

FORMATS = ("png", "svg", "pdf")
METRICS = ("auto", "poincare", "cosine", "euclidean")
SAMPLE_SIZE = 20_000
USUAL_NAMES = 40
MOST_NAMES = 1000

# Each phase of t-SNE is a number of steps and the exaggeration, which multiplies the attraction.
PHASES = ((250, 12.0), (500, 1.0))
STEPS = sum(steps for steps, _ in PHASES)
