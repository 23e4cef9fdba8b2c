# A workflow for .github/workflows/. It expects shellyard among the project's devDependencies.
name: Integration tests
on: [push, pull_request]

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
          cache: npm
      - run: npm ci

      - id: dependencies
        uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/dependencies.tar
          key: shellyard-node22-${{ hashFiles('package-lock.json') }}

      # Only the manifests go in, so the snapshot holds no source that a later commit has deleted.
      - name: Install the dependencies in a container, once for each lockfile
        if: steps.dependencies.outputs.cache-hit != 'true'
        run: |
          mkdir "$RUNNER_TEMP/manifests" && cp package.json package-lock.json "$RUNNER_TEMP/manifests"
          cd "$RUNNER_TEMP/manifests"
          "$GITHUB_WORKSPACE/node_modules/.bin/shellyard" run --image node:22 --allow npm \
            --save-snapshot "$RUNNER_TEMP/dependencies.tar" -- npm ci

      - name: Test against PostgreSQL, with no network
        run: >
          npx shellyard run --image node:22 --snapshot "$RUNNER_TEMP/dependencies.tar" --timeout 15m
          --service db=postgres:16,port=5432,env=POSTGRES_PASSWORD=test
          --env CI --env DATABASE_URL=postgres://postgres:test@db/postgres
          --artifact 'reports/*.xml' -- npm test

      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: reports
          path: reports
