"""What every layer needs: errors, array types, memory limits and safe writes."""
