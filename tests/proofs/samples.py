import numpy as np


def blobs(rows=90, seed=0, shape=(8,)):
    """Three classes that are easy to tell apart, and two rows a person."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % 3
    centres = np.random.default_rng(0).normal(size=(3, *shape))
    x = (2 * centres[y] + random.normal(size=(rows, *shape))).astype(np.float32)
    return x, y, np.array([f"person-{seed}-{row // 2}" for row in range(rows)])


def customers(path, rows=120, seed=0):
    random = np.random.default_rng(seed)
    lines = ["id,email,age,town,job,plan,churn"]
    for row in range(rows):
        age, (town, job, plan) = random.integers(18, 80), random.integers(4, size=3)
        churn = "yes" if age + 5 * random.normal() > 60 else "no"
        lines.append(
            f"c{seed}-{row},m{seed}-{row}@example.org,{age},town {town},job {job},plan {plan},{churn}"
        )
    path.write_text("\n".join(lines) + "\n")
    return path
