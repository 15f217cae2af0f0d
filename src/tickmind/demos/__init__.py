"""Demonstrations, written on the public interface alone."""
