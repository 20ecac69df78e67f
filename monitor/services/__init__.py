"""The long-running jobs, which join the pipeline to sources and stores."""
