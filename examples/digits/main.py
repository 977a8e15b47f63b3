"""Ten agents learn to read digits, and each of them sees only one digit.

The 1,797 images come with scikit-learn, which also makes the central fit: pip install scikit-learn
"""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hushnet

digits = load_digits(as_frame=True)
with tempfile.TemporaryDirectory() as folder:
    digits.frame.to_csv(path := Path(folder, "digits.csv"), index=False)
    problem = {"kind": "table", "path": path, "target": "target", "loss": "softmax"}
    scenario = hushnet.Scenario(
        graph={"kind": "ring"}, problem={**problem, "split": "label", "holdout": 0.2}
    )
    simulated, networked = hushnet.simulate(scenario), hushnet.run(scenario)

print(networked)
print("The simulator gives the same bits:", np.array_equal(simulated.x, networked.x))

used, held_out = networked.row_agents >= 0, networked.row_agents == -1
tuned = GridSearchCV(LogisticRegression(max_iter=1000), {"C": [0.1, 1, 10, 100]})
central = make_pipeline(StandardScaler(), tuned)
central.fit(digits.data[used], digits.target[used])
print(f"Held-out accuracy of the agents: {networked.held_out_accuracy[-1]:.1%}")
print(f"Of a central fit: {central.score(digits.data[held_out], digits.target[held_out]):.1%}")
