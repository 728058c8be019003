"""Made-up secrets. They are put together at run time, so that no scanner takes this project for a leak."""

import random
import string


def noise(length, seed=0, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(seed).choices(alphabet, k=length))


ANTHROPIC = "sk-ant-" + "api03-" + noise(90, 1)
GITHUB = "ghp" + "_" + noise(36, 2)
AWS = "AKIA" + noise(16, 3, string.ascii_uppercase + "234567")
KEY_LINES = [noise(64, seed) for seed in (4, 5, 6)] + [noise(10, 7) + "=="]
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
PRIVATE_KEY = "\n".join([BEGIN, *KEY_LINES, END])
