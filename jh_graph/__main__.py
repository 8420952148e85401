from jh_graph.cli import main

raise SystemExit(main())
