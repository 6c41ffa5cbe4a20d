"""Images, video, archives and the stored formats."""
