"""The Stan engine: toolchain, sampler and tuning."""
