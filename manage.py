#!/usr/bin/env python
from certification.site.cli import main

if __name__ == "__main__":
    main()
