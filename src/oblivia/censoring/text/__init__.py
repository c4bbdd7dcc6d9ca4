"""Take text out of pictures with a pretrained detector. Nothing is trained, and nothing imports torch."""

from oblivia.core.extras import require

require("PIL", extra="ocr")  # In a light install, that one extra brings all that is needed here.
