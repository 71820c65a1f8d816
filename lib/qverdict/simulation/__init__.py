"""The qubit engines that kernels and variational models share."""
