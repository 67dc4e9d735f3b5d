"""The wording of every `Message`. `raterlens.messages` imports each module here at the first use."""
