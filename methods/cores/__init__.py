"""The numerical cores of methods that are not neural networks. They take and give arrays."""
