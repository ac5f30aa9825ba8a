"""What every layer needs: errors, progress, threads, kernels, files and YAML documents."""
